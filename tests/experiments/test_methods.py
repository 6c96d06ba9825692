"""The one contract that every method keeps."""

import pytest
import torch

from experiments import ablation, baselines
from experiments.methods import catalogue
from experiments.methods.contract import Method
from experiments.study import Study, StudyParser
from mdat.paper.folder import Folder
from mdat.paper.results import read
from mdat.paper.scoring import score

METHODS = [method for method in vars(catalogue).values() if isinstance(method, Method)]
HOME = {m.name: b for b, methods in reversed(baselines.METHODS.items()) for m in methods}
HOME |= {method.name: "amazon" for method in ablation.METHODS}
CASES = [(HOME.get(method.name, "msuda"), method) for method in METHODS]
CASES += [("fdu", catalogue.MDAT), ("fdu", catalogue.LINEAR), ("msuda", catalogue.MDAT)]


@pytest.mark.slow
@pytest.mark.parametrize(("benchmark", "method"), CASES, ids=lambda x: getattr(x, "name", x))
def test_a_method_trains_resumes_to_the_same_result_and_reloads(benchmark, method, tiny, tmp_path):
    def study(out):
        flags = ["--sample", "--epochs", "2", "--keep-weights", "--out", str(tmp_path / out)]
        return Study(StudyParser("").parse_args(flags))

    def outcome(out):
        (run,) = study(out).run([(benchmark, method)])[benchmark][method.name]
        del run["seconds"], run["peak_memory_mb"]
        file = tmp_path / out / benchmark / method.name / f"{run['name']}.pt"
        return run, read(file, "weights")["weights"]

    def then_stop(save):
        def stop(*args):
            save(*args)
            raise KeyboardInterrupt

        return stop

    run, weights = outcome("whole")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        for save in ("save_checkpoint", "save_weights"):  # some methods have no epochs
            patch.setattr(Folder, save, then_stop(getattr(Folder, save)))
        outcome("cut")
    resumed, its_weights = outcome("cut")
    assert resumed == run
    torch.testing.assert_close(its_weights, weights, rtol=0, atol=0)

    (dataset,) = study("whole").datasets(benchmark)
    model = study("whole").reload(benchmark, method, dataset, seed=0)
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    for domain, split in dataset.test.items():
        assert score(model, domain, split)["accuracy"] == run["domains"][domain]["accuracy"]
