"""`python cli.py ...` is `regpipe ...`."""

from regpipe.commands import main

if __name__ == "__main__":
    main(prog_name="regpipe")
