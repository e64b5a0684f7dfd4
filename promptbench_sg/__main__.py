from promptbench_sg.cli import main

raise SystemExit(main())
