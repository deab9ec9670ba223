"""Files that PyTorch writes, and its arrays in a checkpoint. Skipped without PyTorch."""

import numpy as np
import pytest

import shapely_ad as sa

torch = pytest.importorskip("torch")

import safetensors.torch  # noqa: E402


@pytest.mark.parametrize("kind", ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu"])
def test_every_float8_is_widened_as_pytorch_does(tmp_path, kind):
    theirs = torch.arange(256, dtype=torch.uint8).view(getattr(torch, f"float8_{kind}"))
    safetensors.torch.save_file({"x": theirs}, tmp_path / "file")
    ours, widened = sa.load(tmp_path / "file")["x"].numpy(), theirs.float().numpy()
    np.testing.assert_array_equal(ours, widened, strict=True)
    assert np.array_equal(np.signbit(ours[ours == 0]), np.signbit(widened[ours == 0]))


def test_the_advice_for_a_state_dict_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save({"w": torch.ones(2)}, "model.pt")
    with pytest.raises(ValueError, match="convert it with ") as caught:
        sa.load("model.pt")
    code = str(caught.value).partition("convert it with ")[2]
    eval(code, {"torch": torch, "safetensors": safetensors})
    assert sa.load("weights.safetensors")["w"].tolist() == [1, 1]


def test_their_tensors_are_named_when_left_out(tmp_path):
    tree = {"w": sa.ones(()), "t": torch.ones(2), "m": torch.nn.Linear(1, 1), "s": torch.Size([1])}
    with pytest.warns(
        sa.UsageWarning, match=r"at t, m\._parameters\.weight, m\._parameters\.bias "
    ):
        sa.save(tmp_path / "file", tree)
