"""Times as an audit's sentences give them."""

import numpy as np


def moment(time: float, is_date: bool) -> str:
    if not is_date:
        return f"{time:.15g}"
    return str(np.datetime64(int(time), "us").astype("datetime64[s]")).removesuffix("T00:00:00").replace("T", " ")
