"""Settings as they are typed on the command line, and as they are read in a sentence."""

from typing import Any

from downslope.engine.named import Named

ON_STANDARDISED = "on standardised columns"


def spelled(value: Any) -> str:
    """A value as it is typed after its option.

    >>> import downslope as ds
    >>> spelled(ds.Huber(delta=2)), spelled(ds.Huber()), spelled(0.5)
    ('huber:delta=2', 'huber', '0.5')
    """
    if isinstance(value, Named):
        changed = ",".join(f"{name}={typed}" for name, typed in _changed(value).items())
        return f"{value.name}:{changed}" if changed else _name(value)
    return repr(value).removesuffix(".0") if type(value) is float else str(value)


def described(choice: Named) -> str:
    """
    >>> import downslope as ds
    >>> described(ds.Adam(beta1=0.8, eps=1e-6))
    'adam (beta1 0.8, eps 1e-06)'
    """
    changed = ", ".join(f"{name} {typed}" for name, typed in _changed(choice).items())
    return f"{choice.name} ({changed})" if changed else _name(choice)


def _name(choice: Named) -> str:
    return getattr(choice, "text", choice.name)  # a formula has no name but its text


def _changed(choice: Named) -> dict[str, str]:
    """The settings that differ from their defaults."""
    if not choice.is_built_in():
        return {}
    usual = type(choice)().settings
    return {name: spelled(v) for name, v in choice.settings.items() if v != usual[name]}
