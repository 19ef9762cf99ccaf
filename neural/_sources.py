"""Accepting whatever a user calls a network."""

from typing import Any

import numpy as np

from automata.errors import InputError, OracleError
from neural.network import Network, RecurrentNetwork
from neural.protocols import RecurrentSource


def as_oracle(network: Any) -> Any:
    """An object with ``alphabet`` and ``query``. A bare ``RecurrentSource`` gains them and stays a source."""
    if isinstance(network, Network) or (hasattr(network, "query") and hasattr(network, "alphabet")):
        return network
    if isinstance(network, RecurrentSource):
        _check_shapes(network)
        return RecurrentNetwork(network)
    if hasattr(network, "state_dict"):
        raise InputError("this is a bare torch module; pass neural.wrap(module, alphabet)")
    if hasattr(network, "network"):
        raise InputError("this is the result of training; pass its .network")
    if callable(network):
        raise InputError("this is a bare function; pass automata.oracles.FunctionOracle(function, alphabet)")
    raise InputError(
        f"a {type(network).__name__} is not a network: it needs an alphabet, and either query(words) "
        "or start, step, select, features and margin"
    )


def _check_shapes(source: RecurrentSource) -> None:
    state = source.select(source.start(2), np.array([0, 1, 0]))
    margin, features = np.shape(source.margin(state)), np.shape(source.features(state))
    if margin != (3,):
        raise OracleError(f"margin must give one number a row, but for 3 rows its shape is {margin}")
    if len(features) != 2 or features[0] != 3:
        raise OracleError(f"features must give one vector a row, but for 3 rows its shape is {features}")
