# Style and types.
source "$(dirname "$0")/../common.sh"

enter lint 3.11
# Pinned, since each release formats or judges a little differently.
uv pip install -q -r pyproject.toml ruff==0.17.8 mypy==2.5.0 clang-format==23.1.8
ruff check
ruff format --check
mypy
git ls-files -z '*.c' '*.cc' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
