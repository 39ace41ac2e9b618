from isalab._cli.main import main

main()
