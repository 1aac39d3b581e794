import sys

from tflite_ops.cli import main

sys.exit(main())
