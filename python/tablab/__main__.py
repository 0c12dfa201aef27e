from tablab._cli import main

raise SystemExit(main())
