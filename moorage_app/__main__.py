from moorage_app.cli import main

main()
