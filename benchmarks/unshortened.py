"""`moorage`, but its filter leaves the ranking to `/prioritize`: to see what a shortlist costs."""

import sys

from moorage.rules.spot import placement
from moorage_app.cli import main

if __name__ == "__main__":
    placement.MANY_NODES = sys.maxsize
    main()
