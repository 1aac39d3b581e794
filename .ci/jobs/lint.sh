# Style, types and layering.
source "$(dirname "$0")/../common.sh"

enter lint 3.11
# Pinned, since each release formats or judges a little differently.
uv pip install -q -r pyproject.toml ruff==0.17.8 mypy==2.5.0 clang-format==23.1.8 import-linter==2.18
ruff check
ruff format --check
mypy
lint-imports .ci/imports.toml --no-cache
python .ci/check_includes.py
git ls-files -z '*.c' '*.cc' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
