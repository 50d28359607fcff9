from hsom_ros.cli.main import main

main(prog_name="hsom")
