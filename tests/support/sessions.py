"""Sessions that behave as hosted platforms' do."""

import inspect

from pyspark.errors import AnalysisException

#: What Databricks' serverless compute lets a user read and set.
LISTED_SETTINGS = {
    "spark.sql.ansi.enabled",
    "spark.sql.files.maxPartitionBytes",
    "spark.sql.legacy.timeParserPolicy",
    "spark.sql.session.timeZone",
    "spark.sql.shuffle.partitions",
}


def refuse_settings(spark, monkeypatch):
    """Until the test ends, `spark.conf` refuses to tell sparktree any setting that is not listed."""
    get = type(spark.conf).get

    def guarded(self, key, *default, **keywords):
        is_ours = inspect.currentframe().f_back.f_globals["__name__"].startswith("sparktree")
        if is_ours and key not in LISTED_SETTINGS:
            raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] Configuration {key} is not available.")
        return get(self, key, *default, **keywords)

    monkeypatch.setattr(type(spark.conf), "get", guarded)
