from mifi_backend.cli import main

main()
