from jaxnet.cli import program

raise SystemExit(program())
