#!/usr/bin/env bash
# Proves on x86-64 Linux, without Docker, that dtree builds, installs and gives the same models everywhere.
#
# Usage: scripts/check_wheels.sh [PYTHON...]     (default: python3.11 python3.12 python3.13)
# Needs gcc, git, qemu-user, gcc-aarch64-linux-gnu, gcc-mingw-w64-x86-64 and libsimde-dev. It checks the last
# commit, not the working tree.
set -euo pipefail

repository=$(cd "$(dirname "$0")/.." && pwd)
[ $# -gt 0 ] || set -- python3.11 python3.12 python3.13
for tool in "$@" gcc git qemu-x86_64 qemu-aarch64 aarch64-linux-gnu-gcc x86_64-w64-mingw32-gcc; do
    command -v "$tool" >/dev/null || { echo "$tool is not installed." >&2; exit 1; }
done
pythons=()
for python in "$@"; do pythons+=("$("$python" -c 'import sys; print(sys.executable)')"); done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH DTREE_SIMD
export PIP_DISABLE_PIP_VERSION_CHECK=1

step() { printf '\n== %s\n' "$*"; }

# Runs a command and shows its output only if it fails.
quietly() { "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2; return 1; }; }

# The arguments are a Python, with or without an emulator in front. Its models must be those of the first.
check_installation() {
    quietly "$@" source/examples/quickstart.py
    local found
    found=$("$@" source/scripts/fingerprint.py)
    echo "the quickstart ran; fingerprint $found"
    [ "$found" = "${expected:=$found}" ] || { echo "Expected the fingerprint $expected." >&2; exit 1; }
}

step "Source distribution"
git clone --quiet "$repository" source
"${pythons[0]}" -m venv tools
quietly tools/bin/pip install auditwheel build patchelf
quietly tools/bin/python -m build --sdist --outdir dist source
ls dist

for index in "${!pythons[@]}"; do
    environment=$work/python$index
    step "Wheel for $("${pythons[index]}" --version), installed with no compiler on the path"
    "${pythons[index]}" -m venv "$environment"
    quietly "$environment/bin/pip" wheel --no-deps --wheel-dir "built$index" dist/*.tar.gz
    PATH=$work/tools/bin:$PATH quietly auditwheel repair --wheel-dir "repaired$index" "built$index"/*.whl
    du -h "repaired$index"/*.whl
    quietly env PATH="$environment/bin" pip install --only-binary :all: "repaired$index"/*.whl
    check_installation env PATH="$environment/bin" python
done

step "A CPU without AVX"
check_installation qemu-x86_64 -cpu Nehalem "$environment/bin/python"
step "A CPU without AVX-512"
# qemu 7.2 crashes on a gather in NumPy's own AVX2 loops, so those are off. dtree's kernels stay on.
check_installation env NPY_DISABLE_CPU_FEATURES=X86_V3 qemu-x86_64 -cpu Haswell,check=off "$environment/bin/python"

step "NEON under qemu, AVX-512 through SIMDe, and the kernels compiled for Windows"
quietly "$environment/bin/pip" install hypothesis pytest
(cd source && "$environment/bin/python" -m pytest --quiet -rs tests/kernels)

step "Installation from git"
quietly "$environment/bin/pip" install --force-reinstall --no-deps "git+file://$work/source"
check_installation "$environment/bin/python"

step "All checks passed"
