#!/usr/bin/env bash
# Runs dtree under a sanitizer, on Linux. Each has its own build in build/, so the ordinary one is untouched.
#
#   scripts/sanitize.sh address [PYTEST ARGUMENT...]    the tests, under AddressSanitizer and UBSan
#   scripts/sanitize.sh thread [PYTEST ARGUMENT...]     the tests of threads, under ThreadSanitizer
#   scripts/sanitize.sh fuzz [SECONDS]                  fuzzes dtree.load under AddressSanitizer (default: 1200)
#
# PYTHON (default: python) needs the extra "sanitize". Fuzzing needs the extra "fuzz", and clang.
set -euo pipefail
cd "$(dirname "$0")/.."

mode=${1:-}
shift || true
python=$("${PYTHON:-python}" -c 'import sys; print(sys.executable)')
folder=$PWD/build/$mode
reports=$folder/reports

# The arguments are the compiler and its flags. They stay out of linking: the runtime is preloaded.
build() {
    mkdir -p "$folder/lib"
    find "$folder/lib" -name '*.py' -delete
    CC="$(command -v ccache || true) $*" CFLAGS="" LDSHARED="$1 -shared" \
        "$python" setup.py --quiet build --debug --build-base "$folder" --build-lib "$folder/lib"
}

# Runs Python on that build, with the runtime given first. Reports go to files, so that one fails the run even
# if it comes from a subprocess whose fate no test looks at.
run() {
    rm -rf "$reports"
    mkdir "$reports"
    local status=0
    # A runtime can only intercept C++ exceptions, which SciPy and others throw, if their library is loaded.
    LD_PRELOAD="$1 $(gcc -print-file-name=libstdc++.so.6)" PYTHONPATH=$folder/lib OPENBLAS_NUM_THREADS=1 \
        "$python" "${@:2}" || status=$?
    if compgen -G "$reports/*" > /dev/null; then
        cat "$reports"/* >&2
        exit 1
    fi
    exit "$status"
}

common="log_path=$reports/report:allocator_may_return_null=1"
# Python frees little at exit; tests/test_memory.py looks for leaks. UBSan writes to no file beside
# AddressSanitizer, so it aborts, and AddressSanitizer reports that.
export ASAN_OPTIONS=$common:detect_leaks=0:handle_abort=1:malloc_context_size=4
export UBSAN_OPTIONS=$common:abort_on_error=1
export TSAN_OPTIONS=$common:ignore_noninstrumented_modules=1
# Captured descriptors would swallow the last words of a process that aborts.
pytest=(-m pytest --capture=sys -p no:cacheprovider)
# These drive other programs, repeat on larger data what others test, or measure glibc's allocator.
pytest+=(--ignore=tests/{benchmarks,kernels,export/test_excel.py,export/test_sql.py,explaining/test_pictures.py})
pytest+=(--ignore-glob='*example*' --ignore=tests/test_{memory,reference}.py)
pytest+=(--deselect=tests/model/test_model.py::test_ctrl_c_stops_a_prediction)

case $mode in
address)
    build gcc -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
    runtimes="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libubsan.so)"
    # Clusters are slow here, so of Dask's tests only those run that hold its compiled code to a local fit.
    chosen="not dask or gets_the_trees_of_a_local_fit or gives_the_local_forest"
    PYTHONMALLOC=malloc run "$runtimes" "${pytest[@]}" -k "$chosen" "$@"
    ;;
thread)
    build gcc -fsanitize=thread
    # Only these files are even collected, since importing polars crashes ThreadSanitizer.
    files=$(grep -rlE --include='test_*.py' --exclude=test_memory.py '^def test_\w*(thread|ctrl_c)' tests)
    # Nor can it follow a child that was forked from several threads.
    run "$(gcc -print-file-name=libtsan.so)" "${pytest[@]}" -o testpaths="$files" \
        -k "(thread or ctrl_c) and not fork" "$@"
    ;;
fuzz)
    build clang -fsanitize=address,fuzzer-no-link
    atheris=$("$python" -c 'import atheris; print(atheris.path())')
    # A preloaded libFuzzer looks for the mutator at once, and silently goes without one that comes later.
    # With that in place, the symbolizer cannot start: give a report's offsets to addr2line.
    ASAN_OPTIONS+=:symbolize=0
    run "$atheris/asan_with_fuzzer.so $(echo "$atheris"/atheris/custom_mutator.*.so)" -m tests.model.fuzz "$folder" "${1:-1200}"
    ;;
*)
    sed -n '2,8s/^# \?//p' "$0" >&2
    exit 2
    ;;
esac
