"""Settings as they are typed on the command line."""

from typing import Any

from downslope.engine.named import Named


def spelled(value: Any) -> str:
    """A value as it is typed after its option.

    >>> import downslope as ds
    >>> spelled(ds.Huber(delta=2)), spelled(ds.Huber()), spelled(0.5)
    ('huber:delta=2', 'huber', '0.5')
    """
    if isinstance(value, Named):
        if not value.is_built_in():
            return getattr(value, "text", value.name)
        usual = type(value)().settings
        changed = [f"{k}={spelled(v)}" for k, v in value.settings.items() if v != usual[k]]
        return f"{value.name}:{','.join(changed)}" if changed else value.name
    return repr(value).removesuffix(".0") if type(value) is float else str(value)
