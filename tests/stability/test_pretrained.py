"""`probe` on published networks, against a power iteration that shares no code with it."""

import pytest
import timm
import torch
import transformers
from skimage import data

from neuroprior.stability import probe


def power_iteration(function, x):
    _, backward = torch.func.vjp(function, x)
    vector = torch.randn_like(x)
    norms = [0]
    while len(norms) < 3 or abs(norms[-1] / norms[-2] - 1) > 2e-5:
        image = torch.func.jvp(function, (x,), (vector / vector.norm(),))[1]
        (vector,) = backward(image)
        norms.append(image.norm().item())
    return norms[-1]


def cat(side):
    pixels = torch.from_numpy(data.chelsea()[:, 75:375]).permute(2, 0, 1)[None] / 255
    return (torch.nn.functional.interpolate(pixels, side, mode="area") - 0.45) / 0.225


def test_resnet18_at_its_output_and_half_way():
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    report = probe(model, cat(64), layers=["layer2"], epsilons=())
    model.eval().requires_grad_(False)
    first_half = torch.nn.Sequential(*list(model.children())[:6])
    assert report.spectral_norm.item() == pytest.approx(power_iteration(model, cat(64)), rel=2e-3)
    assert report.layer_norms["layer2"].item() == pytest.approx(
        power_iteration(first_half, cat(64)), rel=2e-3
    )


def test_dinov2s_embedding():
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    report = probe(model, {"pixel_values": cat(42)}, output="pooler_output", epsilons=())
    model.requires_grad_(False).set_attn_implementation("eager")
    assert report.measured == "output.pooler_output (1, 384)"
    assert report.effective_rank is None  # 384 passes would be the dearer route
    expected = power_iteration(lambda x: model(x).pooler_output, cat(42))
    assert report.spectral_norm.item() == pytest.approx(expected, rel=2e-3)


def test_distilgpt2_with_a_mask():
    model = transformers.AutoModel.from_pretrained("distilbert/distilgpt2").requires_grad_(False)
    embeddings = model.wte(torch.tensor([[464, 3797, 3332, 319, 50256]]))
    mask = torch.tensor([[1, 1, 1, 1, 0]])
    inputs = {"inputs_embeds": embeddings, "attention_mask": mask}
    with pytest.raises(ValueError, match=r"is a DynamicCache.*output="):
        probe(model, inputs)
    report = probe(model, inputs, output="last_hidden_state", epsilons=())
    model.set_attn_implementation("eager")
    expected = power_iteration(lambda x: model(inputs_embeds=x, attention_mask=mask)[0], embeddings)
    assert report.spectral_norm.item() == pytest.approx(expected, rel=2e-3)
