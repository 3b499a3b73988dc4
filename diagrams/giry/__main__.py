from giry.cli import main

main(prog_name="giry")
