"""Settings that a platform may have changed for its own reasons."""

import datetime as dt

import pytest
from chispa import assert_column_equality

from sparktree import TreeClassifier, evaluate

SETTINGS = {
    "spark.sql.execution.arrow.useLargeVarTypes": "true",
    "spark.sql.timestampType": "TIMESTAMP_NTZ",
    "spark.sql.session.timeZone": "Asia/Kolkata",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.caseSensitive": "true",
}


@pytest.fixture
def unusual_spark(spark):
    session = spark.newSession()
    for key, value in SETTINGS.items():
        session.conf.set(key, value)
    return session


@pytest.mark.parametrize("finish", [True, False])
def test_instants_are_cut_and_predicted_as_instants(unusual_spark, finish):
    df = unusual_spark.range(40).selectExpr(
        "timestamp_seconds(id) AS seen", "timestamp_seconds(id DIV 20) AS label", "'a' AS text"
    )
    model = TreeClassifier(algorithm="cart", finishSubtrees=finish).fit(df)

    before, after = (dt.datetime.fromtimestamp(second, dt.timezone.utc) for second in (19, 20))
    predicted = model.tree.predict([{"seen": before}, {"seen": after}])
    assert [moment.timestamp() for moment in predicted] == [0, 1]
    assert_column_equality(model.transform(df), "prediction", "label")
    assert_column_equality(df.withColumn("native", model.to_column()), "native", "label")
    assert evaluate(model, df).to_dict()["accuracy"] == 1
