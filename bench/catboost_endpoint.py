"""An ordinary FastAPI endpoint around CatBoost, for the loans: python -m ... MODEL.cbm

It runs on the same uvicorn as ours, with uvloop and httptools, and with no access log.
"""

import socket
import sys

import pandas as pd
import uvicorn
from catboost import CatBoostClassifier
from fastapi import FastAPI
from pydantic import BaseModel


class Loan(BaseModel):
    age: int
    income: float | None
    amount: float
    months: int
    rate: float
    years_employed: float | None
    late_payments: int
    utilisation: float
    purpose: str
    home: str
    job: str | None
    region: str
    has_guarantor: bool


app, model = FastAPI(), CatBoostClassifier().load_model(sys.argv[1])
classes = model.classes_.tolist()


def cells_of(loan):
    return loan.model_dump() | {"job": loan.job or ""}  # CatBoost takes no missing category


def reply(probabilities):
    return {
        "predictions": [classes[probabilities.argmax()]],
        "classes": classes,
        "probabilities": probabilities.tolist(),
    }


@app.post("/frame")
def from_a_frame(loan: Loan):
    return reply(model.predict_proba(pd.DataFrame([cells_of(loan)])))


@app.post("/list")
def from_a_list(loan: Loan):
    return reply(model.predict_proba([list(cells_of(loan).values())]))


with socket.create_server(("127.0.0.1", 0)) as listener:
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"Listening at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
