"""scikit-learn on the pooled rows, from files to a model: MODEL OUT TABLE... The label is `y`, the last column."""

import json
import sys
from pathlib import Path

import polars as pl
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import StandardScaler


def main(kind: str, out: str, *tables: str) -> None:
    read = pl.read_csv if tables[0].endswith(".csv") else pl.read_parquet
    frame = pl.concat(map(read, tables))
    names, features, labels = frame.columns[:-1], frame.drop("y").to_numpy(writable=True), frame["y"].to_numpy()
    del frame
    scaler = StandardScaler(copy=False)
    fit = LogisticRegression(max_iter=1000) if kind == "logistic" else LinearRegression(copy_X=False)
    fit.fit(scaler.fit_transform(features), labels)
    coef = fit.coef_.ravel() / scaler.scale_
    intercept = (fit.intercept_ - coef @ scaler.mean_).item()
    Path(out).write_text(json.dumps({"features": names, "coef": coef.tolist(), "intercept": intercept}))


if __name__ == "__main__":
    main(*sys.argv[1:])
