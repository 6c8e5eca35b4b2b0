"""`downslope lab`."""

from downslope.cli.arguments import Lab
from downslope.cli.main import DONE
from downslope.lab.launch import launch


def run(arguments: Lab) -> int:
    launch(arguments.source, port=arguments.port, browser=not arguments.no_browser, wait=True)
    return DONE
