# The wheel, with no extras, runs the main job.
source "$(dirname "$0")/../common.sh"

enter wheel 3.11
install_wheel ""
run_main_job
