"""What both packages' estimators do with an argument that cannot be honoured."""


def refuse(condition: bool, argument: str, reason: str) -> None:
    if condition:
        raise ValueError(f"{argument} is not supported: {reason}")
