from haulsense.cli.main import main

main()
