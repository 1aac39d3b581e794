# The README's test command, in a new virtual environment, and then the main job with that install.
source "$(dirname "$0")/../common.sh"

python3 -m venv --clear "$work/venv/readme"
source "$work/venv/readme/bin/activate"
export PIP_PROGRESS_BAR=off
pip install ".[test]" && pytest || exit

need_tools
run_main_job
