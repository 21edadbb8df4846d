"""Fuzzes `dtree.load`, and then uses whatever loads. Run it with `scripts/sanitize.sh fuzz [SECONDS]`.

An input is a model file. Changing its bytes at random would only ever test the checksum, so most mutations
open the file, change its header or arrays, and seal it again.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["dtree"], enable_loader_override=False):
    from tests.model import damage


def mutate(content, most_bytes, seed):
    if seed % 20:
        changed = damage.damaged(content, seed, lambda part: atheris.Mutate(part, len(part) + 16))
        if len(changed) <= most_bytes:
            return changed
    return atheris.Mutate(content, most_bytes)


if __name__ == "__main__":
    folder, seconds = Path(sys.argv[1]), sys.argv[2]
    corpus = folder / "corpus"
    corpus.mkdir(exist_ok=True)
    for name, content in damage.sound_files().items():
        (corpus / name).write_bytes(content)
    options = [f"-max_total_time={seconds}", "-max_len=65536", "-timeout=60", "-malloc_limit_mb=256"]
    options += [f"-artifact_prefix={folder}/", "-print_final_stats=1", "-detect_leaks=0", "-print_funcs=0"]
    atheris.Setup([sys.argv[0], *options, str(corpus)], damage.refuse_or_use, custom_mutator=mutate)
    atheris.Fuzz()
