"""Cluster sizes as further coordinates, on short displaced tracks among noise."""

import numpy as np
import pytest

import hitsieve
from hitsieve import Hits, InputError, Model
from hitsieve.hough.finder import HoughFinder

PIXELS = """
[field]
bz = 2

[beam]
sigma_z = 30

[[barrel]]
radius = [40, 70, 110, 160, 220]
half_length = 700
pitch = [0.05, 0.05]
thickness = 0.25
x0 = 0.02

[sample]
pt = [0.4, inf]
eta = [-1.5, 1.5]

[sample.displaced]
fraction = 0.4
radius = [2, 30]
pt = [0.4, 2]

[event]
tracks = 500
noise = 50_000
"""


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    path = tmp_path_factory.mktemp("pixels") / "pixels.toml"
    path.write_text(PIXELS)
    return path


@pytest.fixture(scope="module")
def model(detector):
    return hitsieve.train(hitsieve.simulate(detector, sample=30_000), hits=55_000)


@pytest.fixture(scope="module")
def event(detector):
    return hitsieve.simulate(detector, events=1, seed=9)[0]


def with_sizes(hits, **extras):
    return Hits(hits.x, hits.y, hits.z, hits.layer_id, volume_id=hits.volume_id, hit_id=hits.hit_id, extras=extras)


def test_sizes_save_work_and_fakes_and_lose_no_tracks(model, event):
    sized, plain = (HoughFinder(model)(hits) for hits in (event.hits, with_sizes(event.hits)))
    better, worse = (hitsieve.evaluate(found.tracks, event) for found in (sized, plain))
    assert "cluster sizes" in model.describe()
    assert sized.counts["pairs"] < plain.counts["pairs"] / 2
    assert better["fake_tracks"] < worse["fake_tracks"] / 2
    assert better["all"] >= worse["all"] - 0.005 > 0.9


@pytest.mark.parametrize(
    "miscount",
    [lambda u, v: (v, u), lambda u, v: (u * v, u * v), lambda u, v: (50 * u, 50 * v), lambda u, v: (u, v + 3)],
)
def test_sizes_that_are_counted_otherwise_are_left_out(model, event, miscount):
    finder, (u, v) = HoughFinder(model), miscount(event.hits.extras["cluster_u"], event.hits.extras["cluster_v"])
    found = finder(with_sizes(event.hits, cluster_u=u, cluster_v=v))
    assert found.counts["ignored_cluster_sizes"] > 40_000
    assert "ignored_cluster_sizes" not in finder(event.hits).counts
    assert found.tracks.to_arrow() == finder(with_sizes(event.hits)).tracks.to_arrow()


def test_a_size_of_zero_is_unknown(model, event):
    finder, zeros = HoughFinder(model), np.zeros(len(event.hits))
    unknown, absent = with_sizes(event.hits, cluster_u=zeros, cluster_v=zeros), with_sizes(event.hits)
    assert finder(unknown).tracks.to_arrow() == finder(absent).tracks.to_arrow()


def test_a_saved_model_reads_sizes_from_a_file(model, detector, event, tmp_path, command):
    model.save(tmp_path / "pixels.model")
    command("simulate", detector, "--events", 1, "--seed", 9, "-o", tmp_path / "events")
    from_files = hitsieve.find(tmp_path / "events", tmp_path / "pixels.model", threads=2)
    assert Model.load(tmp_path / "pixels.model").uses_clusters
    assert from_files.to_arrow() == hitsieve.find(event, model, threads=1).to_arrow()


def test_they_are_learned_for_prompt_tracks_only_on_request(detector, barrel_sample):
    sample, small = hitsieve.simulate(detector, sample=5_000), {"displaced": False, "cells": 10_000}
    assert not hitsieve.train(sample, **small).uses_clusters
    assert hitsieve.train(sample, clusters=True, **small).uses_clusters
    with pytest.raises(InputError, match="no cluster sizes"):
        hitsieve.train(barrel_sample, clusters=True)
