"""What any version saved still answers as it did, and what is saved now names nothing that can move."""

import copy
import copyreg
import dataclasses
import gzip
import inspect
import io
import json
import pickle
import subprocess
import sys
import typing
import warnings
from importlib.machinery import PathFinder
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import fastsubset as fs
from fastsubset._stored import Storable, kinds, load, migration, records
from scripts import stored_fixtures as cases

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures" / "stored"
VERSIONS = [str(version) for version in range(records.VERSION + 1)]

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")


def read(version, name):
    return gzip.decompress((FIXTURES / version / f"{name}.gz").read_bytes())


def assert_answers(things, expected):
    assert things
    for name, thing in things.items():
        text, numbers = cases.answers(name, thing)
        words = iter(text.split())  # a table may have gained columns
        assert all(word in words for word in expected[name][0].split()), f"{text}\n{expected[name][0]}"
        np.testing.assert_allclose(numbers, expected[name][1], rtol=1e-8, atol=1e-10, err_msg=name)


def recorded(version):
    return json.loads(read(version, "answers.json"))


class Spy(pickle.Unpickler):
    """Notes the globals that a pickle names, and the fields of its records."""

    def __init__(self, pickled):
        super().__init__(io.BytesIO(pickled))
        self.names, self.fields = set(), {}
        self.load()

    def find_class(self, module, name):
        self.names.add(f"{module}.{name}")
        found = super().find_class(module, name)
        return self.record if found is load else found

    def record(self, version, kind, fields):
        self.fields.setdefault(kind, set()).update(fields)
        return load(version, kind, fields)


@pytest.fixture(scope="module")
def fresh():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fs.FastSubsetWarning)
        return cases.everything()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("file", ["objects", "protocol_0", f"lambda_{sys.implementation.cache_tag}"])
def test_saved_objects_answer_as_they_did_and_can_be_saved_again(version, file):
    if file.startswith("lambda") and not (FIXTURES / version / f"{file}.pickle.gz").exists():
        pytest.skip("a saved lambda is bytecode of another version of Python")
    things = pickle.loads(read(version, f"{file}.pickle"))
    assert_answers(things, recorded(version))
    assert_answers(pickle.loads(pickle.dumps(things)), recorded(version))


@pytest.mark.parametrize("version", VERSIONS)
def test_estimators_saved_by_joblib_predict_and_fit_again(version):
    estimators, frame = joblib.load(FIXTURES / version / "estimators.joblib"), cases.table()
    assert_answers(estimators, recorded(version))
    responses = {"regressor": frame.y, "classifier": frame.event, "selector": frame.y}
    again = {name: clone(one).fit(frame[cases.NUMBERS], responses[name]) for name, one in estimators.items()}
    assert_answers(again, recorded(version))


def test_a_new_process_needs_no_import_and_reads_the_migration_only_for_an_old_file():
    code = """
import gzip, pickle, sys
for file in sys.argv[1:]:
    print(pickle.load(gzip.open(file))["moments"].n, "fastsubset._stored.migration" in sys.modules)
"""
    files = [FIXTURES / version / "objects.pickle.gz" for version in ("1", "0")]
    done = subprocess.run([sys.executable, "-c", code, *files], cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["48.0", "False", "48.0", "True"]


def test_the_old_fixtures_use_every_stand_in():
    names = set().union(*(Spy(read("0", f"{file}.pickle")).names for file in ("objects", "protocol_0")))
    unused = {path for path in migration._RELEASED if f"fastsubset.{path}" not in names}
    assert unused <= {"_criteria.priors.UniformPrior"}  # it was not public


def test_no_module_hides_a_released_path():
    for path in migration._RELEASED:
        *folders, module, _ = path.split(".")
        spec = PathFinder.find_spec(module, [str(ROOT.joinpath("fastsubset", *folders))])
        assert spec is None or spec.origin is None, path
    with pytest.raises(ModuleNotFoundError):
        __import__("fastsubset._input.absent")


def test_old_models_print_their_summaries():
    things = pickle.loads(read("0", "objects.pickle"))
    for name in ("model", "glm model", "qaic model", "own criterion", "subsets", "splines", "separated", "cbind"):
        model = things[name] if isinstance(things[name], fs.Model) else things[name].best()
        words = str(model.summary()).split()
        assert all(f"{coef:.6g}" in words for coef in model.coef), name


def test_an_old_model_still_takes_data():
    model, frame = pickle.loads(read("0", "objects.pickle"))["learned"].best(), cases.table()
    np.testing.assert_allclose(model.to_statsmodels(frame).fittedvalues, model.predict(frame))


ERRORS = [f"_core.errors.{name}" for name in ("FastSubsetError", "DataError", "UsageError", "FastSubsetWarning")]
ERRORS += ["_api.resampling.series.Refusal"]


def test_the_errors_stay_where_dask_names_them():
    """Importing Dask's cluster registers a pickler for every exception, which names the class by its path."""
    assert {path for path in kinds.KINDS.values() if issubclass(kinds.located(path), BaseException)} == set(ERRORS)


def test_new_pickles_name_only_the_loader_and_the_estimators(fresh, monkeypatch):
    for error in map(kinds.located, ERRORS):
        monkeypatch.setitem(copyreg.dispatch_table, error, records.record_of)  # Dask may have taken them over
    users = {"dates", "bins"}  # these hold the user's timestamps and intervals
    names = Spy(pickle.dumps({name: thing for name, thing in fresh.items() if name not in users})).names
    estimators = {f"fastsubset.sklearn.BestSubset{role}" for role in ("Regressor", "Classifier", "Selector")}
    assert {name for name in names if not name.startswith("numpy.")} == {
        "fastsubset._stored.load",
        "builtins.range",
        *estimators,
    }


def test_new_objects_survive_pickling_and_copying(fresh):
    expected = {name: cases.answers(name, thing) for name, thing in fresh.items()}
    assert_answers(pickle.loads(pickle.dumps(fresh)), expected)
    for twin in (copy.copy, copy.deepcopy):
        some = ("contrasts", "captured", "glm average", "moments", "diagnostics", "values", "errors", "regressor")
        assert_answers({name: twin(fresh[name]) for name in some}, expected)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020", periods=48, tz="UTC", name="day"),
        pd.MultiIndex.from_product([["a", "b"], range(24)], names=["site", None]),
        pd.Index([f"row {row}" for row in range(48)], name="label"),
        pd.Index(np.arange(48) * 2),
    ],
)
def test_diagnostics_keep_their_frames(index):
    frame = cases.table().set_axis(index)
    before = fs.select("y ~ a + b + g", frame).best().diagnostics(frame)
    after = pickle.loads(pickle.dumps(before))
    for name in ("rows", "tests"):
        pd.testing.assert_frame_equal(getattr(after, name), getattr(before, name))
    pd.testing.assert_series_equal(after.vif, before.vif)


def test_shared_parts_stay_shared(fresh):
    for things in (pickle.loads(pickle.dumps(fresh)), pickle.loads(read("0", "objects.pickle"))):
        assert things["model"]._origin is things["another model"]._origin is things["select"]._origin
        assert things["regressor"].model_._origin is things["regressor"].result_._origin
    assert not records._PARTS


def test_the_names_in_the_format_are_pinned():
    """After a rename, use SAVED_AS. A field that is added needs a default, since files exist without it."""
    for kind, pinned in json.loads((FIXTURES / "names.json").read_text(encoding="utf-8")).items():
        cls, names = kinds.located(kinds.KINDS[kind]), records.field_names(kind)
        assert set(pinned) <= set(names), kind
        for name in (names[saved] for saved in names.keys() - set(pinned)):
            if issubclass(cls, tuple) or dataclasses.is_dataclass(cls):
                assert inspect.signature(cls).parameters[name].default is not inspect.Parameter.empty, (kind, name)
            else:
                assert hasattr(cls, name), (kind, name)


def test_every_kind_has_one_class():
    assert [kinds.kind_of(kinds.located(path)) for path in kinds.KINDS.values()] == list(kinds.KINDS)


def classes_in(annotation):
    if typing.get_origin(annotation) is typing.ClassVar:
        return set()
    return {annotation} if inspect.isclass(annotation) else set().union(*map(classes_in, typing.get_args(annotation)))


def with_subclasses(cls):
    return {cls}.union(*map(with_subclasses, cls.__subclasses__()))


def test_all_that_a_saved_object_can_hold_has_a_stable_name():
    named = {kinds.located(path) for path in kinds.KINDS.values()}
    annotations = [one for cls in named for base in cls.__mro__ for one in inspect.get_annotations(base).values()]
    held = filter(kinds.is_ours, {Storable}.union(*map(classes_in, annotations)))
    ours = {cls for base in held for cls in with_subclasses(base) if kinds.is_ours(cls) and not cls.__subclasses__()}
    concrete = {cls for cls in ours if cls.__module__ != migration.__name__ and not inspect.isabstract(cls)}
    unnamed = {cls.__name__ for cls in concrete - named}
    assert unnamed <= {"FittedRows", "Estimator"}  # a result keeps no rows, and the other is a protocol


def test_every_public_class_can_be_saved():
    for cls in filter(inspect.isclass, (getattr(fs, name) for name in fs.__all__)):
        assert issubclass(cls, Storable | Exception), cls
        assert kinds.kind_of(cls)


def test_a_class_without_a_stable_name_is_refused(fresh):
    from fastsubset._input.design.terms import Constraints

    with pytest.raises(TypeError, match="Constraints has no stable name"):
        pickle.dumps(dataclasses.replace(fresh["select"], _steps=[Constraints()]))


def test_an_attribute_that_would_be_lost_is_refused():
    moments = fs.Moments()
    moments.extra = 1
    with pytest.raises(TypeError, match="'extra' of a 'moments' would not be saved"):
        pickle.dumps(moments)


class OwnPenalty(fs.Penalty):
    pass


def test_a_users_subclass_is_pickled_as_any_object_is():
    assert pickle.loads(pickle.dumps(OwnPenalty(3))) == OwnPenalty(3)


def test_an_error_keeps_its_notes():
    error = fs.DataError("why")
    error.add_note("in fold 2")
    assert pickle.loads(pickle.dumps(error)).__notes__ == ["in fold 2"]


@pytest.mark.parametrize("record", [(records.VERSION + 1, "bic", {}), (1, "novelty", {}), (1, "bic", {"novelty": 1})])
def test_what_a_newer_version_saved_is_refused(record):
    with pytest.raises(fs.UsageError, match="saved by a newer fastsubset"):
        load(*record)


def test_an_estimator_of_a_newer_version_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(records, "VERSION", records.VERSION + 1)
        pickled = pickle.dumps(cases.BestSubsetRegressor())
    with pytest.raises(fs.UsageError, match="saved by a newer fastsubset"):
        pickle.loads(pickled)
