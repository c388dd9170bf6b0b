import sys

from capacity.cli.main import main

sys.exit(main())
