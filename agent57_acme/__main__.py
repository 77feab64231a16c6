from agent57_acme.cli.main import main

main()
