from oarlock.cli import main

main(prog_name="oarlock")
