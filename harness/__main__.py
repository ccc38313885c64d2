from fastcritic.cli import main

main()
