from bibletensor.cli.main import main

main()
