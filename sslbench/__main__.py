"""``python -m sslbench``."""

from sslbench.cli import main

if __name__ == "__main__":
    main(prog_name="sslbench")
