from naively.cli import main

main()
