"""The commands and their flags."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from typing import Any

from jaxnet import __version__

_SIFS = "power_law (default), attenuated_power_law, arctangent, exponential or logistic"


def parser() -> ArgumentParser:
    top = ArgumentParser(prog="jaxnet", description="Statistical network models in JAX.")
    top.add_argument("--version", action="version", version=f"jaxnet {__version__}")
    commands = top.add_subparsers(dest="command", required=True)

    models = commands.add_parser("fit", help="fit a model to a network")
    kinds = models.add_subparsers(dest="model", required=True)
    _add_spatial(kinds)
    _add_ergm(kinds)
    _add_latent(kinds)
    _add_blocks(kinds)
    _add_field(kinds)
    _add_describe(commands)

    show = _command(commands, "show", "print a saved fit, or plot it")
    _add_saved_fit(show)
    _add_fit_output(show)
    show.add_argument("--color", metavar="COLUMN", help="of the nodes, in a latent space's plot")

    simulate = _command(commands, "simulate", "draw networks from a saved fit")
    _add_saved_fit(simulate)
    simulate.add_argument("--out", required=True, metavar="FILE", help="such as .csv or .graphml")
    simulate.add_argument("--nsim", type=int, default=1, help="how many, numbered from 1 (1)")
    _add_seed(simulate)

    gof = _command(commands, "gof", "set a saved fit's network beside simulations from it")
    _add_saved_fit(gof)
    gof.add_argument("--nsim", type=int, help="how many (100, or 20 for a large network)")
    _add_plot(gof)
    _add_seed(gof)

    compare = _command(commands, "compare", "rank saved fits of one network by BIC")
    compare.add_argument("fits", nargs="+", metavar="FIT")

    _add_prediction(commands)
    _add_surveys(commands)

    demo = _command(commands, "demo", "run a simulated version of the Facebook study")
    demo.add_argument("--out", default="jaxnet-demo", metavar="FOLDER", help="(%(default)s)")
    demo.add_argument("--students", type=int, default=60_000, help="how many (%(default)s)")
    demo.add_argument("--seed", type=int, default=0)
    return top


def _command(commands: Any, name: str, description: str) -> ArgumentParser:
    command = commands.add_parser(name, help=description, description=description)
    command.add_argument("--quiet", action="store_true", help="show no progress")
    return command


def _fit_command(models: Any, name: str, description: str, methods: str) -> ArgumentParser:
    command = _command(models, name, description)
    data = _add_network(command)
    data.add_argument(
        "--drop-missing", action="store_true", help="drop nodes that lack a value the model uses"
    )
    sample = data.add_mutually_exclusive_group()
    sample.add_argument("--egos", metavar="COLUMN", help="1 for the nodes whose ties were observed")
    sample.add_argument("--counts", action="store_true", help="EDGES counts ties between groups")
    data.add_argument("--whole-population", action="store_true", help="with --egos: none left out")
    _add_modes(data)
    fitting = command.add_argument_group("fitting")
    fitting.add_argument("--method", help=methods)
    fitting.add_argument(
        "--prior-sd", type=float, metavar="SD", help="a Normal(0, SD) prior on every coefficient"
    )
    fitting.add_argument("--device", help="cpu or gpu (default: the one that JAX prefers)")
    fitting.add_argument("--checkpoint", metavar="FOLDER", help="resume from here if stopped")
    fitting.add_argument("--distributed", action="store_true", help="share one fit, under Slurm")
    _add_seed(fitting)
    output = command.add_argument_group("output")
    output.add_argument("--out", metavar="FILE", help="save the fit")
    _add_fit_output(output)
    return command


def _add_network(command: Any) -> Any:
    command.add_argument("edges", metavar="EDGES", help="an edge list, matrix or graph file")
    data = command.add_argument_group("data")
    data.add_argument("--nodes", metavar="FILE", help="a node table, with a column id")
    direction = data.add_mutually_exclusive_group()
    direction.add_argument("--directed", action="store_true", default=None)
    direction.add_argument("--undirected", action="store_false", dest="directed", default=None)
    data.add_argument("--source", metavar="COLUMN", help="the edge list's first column of ids")
    data.add_argument("--target", metavar="COLUMN", help="and its second")
    _add_file_options(data)
    return data


def _add_modes(data: Any) -> None:
    data.add_argument(
        "--bipartite",
        nargs="?",
        const="",
        metavar="COLUMN",
        help="two modes: by COLUMN, or sources and targets",
    )


def _add_file_options(data: Any) -> None:
    data.add_argument("--weight", metavar="COLUMN", help="columns go by name, or by number from 0")
    data.add_argument("--node-id", metavar="COLUMN", help="the node table's column of ids")
    data.add_argument("--layout", help="of a table: edge_list, matrix or adjacency_list")
    data.add_argument("--sheet", metavar="NAME", help="the Excel sheet or MATLAB variable of ties")
    for flag, file in (("--header", "EDGES"), ("--node-header", "the node table")):
        data.add_argument(flag, action=BooleanOptionalAction, help=f"whether {file} has a header")


def _add_spatial(models: Any) -> None:
    methods = "auto (default), exact, sample, importance or mcmc"
    command = _fit_command(models, "spatial", "tie probability by distance", methods)
    model = command.add_argument_group("model")
    place = model.add_mutually_exclusive_group(required=True)
    place.add_argument("--latlon", type=_two_columns, metavar="LAT,LON", help="great-circle km")
    place.add_argument("--euclidean", type=_columns, metavar="X,Y,...")
    place.add_argument("--manhattan", type=_columns, metavar="X,Y,...")
    model.add_argument("--sif", default="power_law", help=_SIFS)
    for part in ("pb", "alpha", "gamma"):
        model.add_argument(f"--{part}", default="", metavar="FORMULA", help=f"covariates of {part}")
    model.add_argument("--effects", type=_columns, default=(), help="sociality, or sender,receiver")
    _add_family(model)


def _add_family(model: Any) -> None:
    model.add_argument(
        "--family", default="bernoulli", help="of the weights: poisson, negative_binomial or normal"
    )


def _add_ergm(models: Any) -> None:
    command = _fit_command(
        models, "ergm", "an exponential-family random graph", "mcmle (default), mple or mcmc"
    )
    model = command.add_argument_group("model")
    model.add_argument("--formula", required=True, help="in statnet's terms: edges + triangle")
    model.add_argument(
        "--offset-coef", type=_columns, default=(), metavar="A,B,...", help="write --offset-coef=-1"
    )
    model.add_argument("--constraints", default="", help="a bound on degree: bd(maxout=5)")
    model.add_argument("--driver", default="auto", help="serial or many (default: by the device)")


def _add_latent(models: Any) -> None:
    command = _fit_command(
        models, "latent", "positions in a latent space", "auto (default), mcmc, vi or map"
    )
    model = command.add_argument_group("model")
    model.add_argument("--dim", type=int, default=2, help="the number of axes (%(default)s)")
    model.add_argument("--covariates", default="", metavar="FORMULA", help="absdiff('age')")
    model.add_argument("--clusters", type=int, default=0, help="of positions (none)")
    model.add_argument(
        "--effects", type=_columns, default=(), metavar="A,B", help="sender, receiver or sociality"
    )
    model.add_argument("--form", default="distance", help="distance (default) or inner")
    model.add_argument("--chains", type=int, default=4, help="of mcmc (%(default)s)")
    model.add_argument("--budget", type=int, metavar="SWEEPS", help="the most in each chain")
    _add_family(model)


def _add_blocks(models: Any) -> None:
    command = _fit_command(models, "blocks", "communities and roles", "auto, or vi with --mixed")
    model = command.add_argument_group("model")
    model.add_argument(
        "--blocks",
        type=lambda text: int(text) if text.removeprefix("-").isdecimal() else text,
        metavar="NUMBER|COLUMN",
        help="how many, or the column of known labels (default: chosen from the data)",
    )
    _add_family(model)
    kind = model.add_mutually_exclusive_group()
    kind.add_argument("--plain", action="store_true", help="without degree correction")
    kind.add_argument("--mixed", action="store_true", help="mixed membership, in NUMBER blocks")


def _add_describe(commands: Any) -> None:
    command = _command(commands, "describe", "set a network's statistics beside a random graph's")
    _add_modes(_add_network(command))
    command.add_argument("--top", type=int, default=0, metavar="K", help="the K most central nodes")
    command.add_argument("--sources", type=int, help="follow paths from this many nodes")
    command.add_argument("--seed", type=int, default=0)
    command.add_argument("--json", action="store_true", help="print one JSON object")


def _add_field(models: Any) -> None:
    methods = "auto (default), exact, mple or mcmle"
    command = _fit_command(models, "field", "a node attribute, given the ties", methods)
    model = command.add_argument_group("model")
    model.add_argument("--attribute", required=True, metavar="COLUMN", help="it may have blanks")
    model.add_argument("--covariates", default="", metavar="FORMULA", help="nodecov('age')")
    model.add_argument("--normalised", action="store_true", help="weigh hubs' ties less")


def _add_prediction(commands: Any) -> None:
    validate = _command(commands, "validate", "rank saved fits' models by held-out dyads")
    validate.add_argument("fits", nargs="+", metavar="FIT")
    validate.add_argument("--folds", type=int, default=10, help="(%(default)s)")
    validate.add_argument("--rounds", type=int, help="how many of the folds to run (all)")
    validate.add_argument("--by", default="auc", choices=["auc", "average_precision", "log_score"])
    validate.add_argument("--prior-sd", type=float, metavar="SD", help="as in jaxnet fit")
    validate.add_argument("--json", action="store_true", help="print one JSON object")
    _add_seed(validate)

    predict = _command(commands, "predict", "list each node's likeliest missing ties")
    predict.add_argument("--top", type=int, default=10, metavar="K", help="(%(default)s)")
    predict.add_argument("--ids", type=_columns, metavar="A,B,...", help="only these nodes'")
    predict.add_argument("--unobserved-only", action="store_true", help="skip known non-ties")
    for command in (predict, _command(commands, "fill", "list a field's hidden values")):
        _add_saved_fit(command)
        command.add_argument("--out", metavar="FILE", help="write a .csv file instead")


def _add_surveys(commands: Any) -> None:
    scale = _command(commands, "scale-up", 'sizes from "How many X do you know?"')
    scale.add_argument("answers", metavar="ANSWERS", help="a table: id, and a column per group")
    scale.add_argument("--known", required=True, metavar="FILE", help="a table: id, size")
    scale.add_argument("--population", required=True, type=float, metavar="PEOPLE")
    scale.add_argument("--method", default="overdispersed", help="overdispersed (default) or ratio")
    scale.add_argument("--out", metavar="FILE", help="write the degrees to a .csv file")
    _add_seed(scale)

    sample = commands.add_parser("sample", help="simulate a survey of a network")
    designs = sample.add_subparsers(dest="design", required=True)
    egos = _command(designs, "egos", "the ties of nodes drawn at random")
    snowball = _command(designs, "snowball", "the ties of all nodes near some seeds")
    referrals = _command(designs, "referrals", "a respondent-driven sample")
    for command in (egos, referrals):
        command.add_argument("--size", type=int, required=True, help="how many respondents")
    for command in (snowball, referrals):
        command.add_argument("--seeds", type=int, default=10, help="how many start (%(default)s)")
    snowball.add_argument("--waves", type=int, default=1, help="after the seeds (%(default)s)")
    referrals.add_argument("--coupons", type=int, default=3, help="each (%(default)s)")
    for command in (egos, snowball, referrals):
        _add_network(command)
        command.add_argument("--out", required=True, metavar="FILE", help="such as sample.csv")
        _add_seed(command)

    rds = _command(commands, "rds", "estimate a mean from a respondent-driven sample")
    _add_network(rds)
    rds.add_argument("--attribute", required=True, metavar="COLUMN")
    rds.add_argument("--degree", default="degree", metavar="COLUMN", help="(%(default)s)")
    rds.add_argument("--shares", action="store_true", help="the numbers are codes of levels")
    for command in (scale, rds):
        command.add_argument("--json", action="store_true", help="print one JSON object")


def _add_saved_fit(command: Any) -> None:
    command.add_argument("fit", metavar="FIT", help="a file from jaxnet fit --out")


def _add_seed(command: Any) -> None:
    command.add_argument("--seed", type=int, help="makes the result repeatable")


def _add_plot(command: Any) -> None:
    command.add_argument("--plot", metavar="FILE", help="write a .png, .pdf or .svg figure")


def _add_fit_output(command: Any) -> None:
    command.add_argument("--json", action="store_true", help="print one JSON object")
    _add_plot(command)


def _columns(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _two_columns(text: str) -> list[str]:
    if text.count(",") != 1:
        raise ArgumentTypeError("expected two columns, such as lat,lon")
    return _columns(text)
