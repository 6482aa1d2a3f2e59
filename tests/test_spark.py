"""The checks of every engine, on a real Spark session in local mode."""

import sys

import frames
import long_cells
import long_rows
import pytest
from support import ROOT, close

import jeffreys as jf

pytestmark = pytest.mark.spark


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[1]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture
def from_lists(spark):
    import pyarrow as pa

    return lambda columns: spark.createDataFrame(pa.table(columns))


@pytest.fixture
def convert(spark):
    return lambda frame: spark.createDataFrame(frames.as_arrow(frame))


def test_shaping(from_lists):
    table = jf.read(ROOT / "examples/survey.csv")
    where = "arm not in ('pilot', 'test') and 18 <= age < 55 and log(Q1 - 1) / (Q3 - 1) > 0"
    analyses = [
        lambda data: jf.ttest(["mean(Q1, Q2, 8 - Q3)", "Q1^0.5"], data=data, group="age >= 40", where=where),
        lambda data: jf.correlation("Q1", "Q2", data=data, given=["age"], by="arm", where=where),
    ]
    for analysis in analyses:
        found, expected = analysis(from_lists(table)), analysis(table)
        assert [*found.log_bf10, *found.excluded] == close([*expected.log_bf10, *expected.excluded])


@pytest.mark.parametrize("design", frames.DESIGNS)
def test_a_test_for_each_group(convert, design):
    frames.check_design(convert, design)


@pytest.mark.parametrize("design", ["one sample", "pair ids"])
def test_one_test(convert, design):
    frames.check_one_test(convert, design)


@pytest.mark.parametrize("name", frames.OTHER_TESTS)
def test_other_tests(convert, name):
    frames.check_other_test(convert, name)


@pytest.mark.parametrize("formula", long_rows.FORMULAS)
def test_a_regression_of_long_data(from_lists, formula, monkeypatch):
    monkeypatch.setattr("jeffreys.data.design.MOST_LOADED", 1000)
    long_rows.check_same_regression(from_lists, formula)


@pytest.mark.parametrize("name", ["between", "covariates", "averaged", "computed"])
def test_an_anova_of_long_data(convert, name, monkeypatch):
    long_cells.check_same_anova(convert(long_cells.DATA), name, monkeypatch)


def test_ztest(convert):
    frames.check_ztest(convert)


@pytest.mark.parametrize("kind", frames.KEYS)
def test_labels(from_lists, kind):
    frames.check_labels(from_lists, kind)


@pytest.mark.parametrize("check", [frames.check_text_numbers, frames.check_names, frames.check_repeated_ids])
def test_awkward_columns(from_lists, check):
    check(from_lists)


def test_only_the_aggregates_leave_spark(spark, monkeypatch):
    data = spark.range(0, 10**6, numPartitions=4).selectExpr("id % 10 as k", "id div 10 % 4 as x")
    collect, sizes = type(data).collect, []

    def counted(frame):
        rows = collect(frame)
        sizes.append(len(rows))
        return rows

    monkeypatch.setattr(type(data), "collect", counted)
    found = jf.ttest("x", data=data, by="k", null=1.49)
    assert sizes == [10]
    assert found.statistic == close([0.01 / (1.25 / (10**5 - 1)) ** 0.5] * 10)


def test_an_experiment_is_one_pass(spark, monkeypatch):
    columns = [
        "if(hash(id) % 2 = 0, 'old', 'new') as arm",
        "timestamp_seconds(1709251200 + id) as time",
        "id % 3 as market",
        "1 + id % 7 as sessions",
        "id % 7 * (id % 2) as clicks",
        "id % 11 = 0 as bought",
        "id % 101 as before",
        "if(id % 13 = 0, null, id % 101 + id % 17) as revenue",
    ]
    data = spark.range(0, 200_000, numPartitions=4).selectExpr(*columns)
    options = {"metrics": ["revenue", "clicks/sessions", "bought"], "covariates": {"revenue": "before"}}
    options |= {"group": "arm", "control": "old", "date": "time", "by": "market"}
    expected = jf.experiment(data.toArrow(), **options)
    collect, sizes = type(data).collect, []
    monkeypatch.setattr(type(data), "collect", lambda frame: sizes.append(len(rows := collect(frame))) or rows)
    found = jf.experiment(data, **options)
    assert list(found.evidence.log_bf10) == close(list(expected.evidence.log_bf10))
    assert list(found.history.log_bf10) == close(list(expected.history.log_bf10))
    assert sizes == [2 * 3 * found.history.date.nunique()]
