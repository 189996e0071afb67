import sys

from tinynet.command import main

sys.exit(main())
