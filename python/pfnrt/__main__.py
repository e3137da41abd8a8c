from pfnrt.cli import main

main()
