"""What each command does."""

import os
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs
lazy import jax

import jaxnet as jn
from jaxnet.cli import unobserved
from jaxnet.cli.data import read_sample
from jaxnet.cli.describe import describe
from jaxnet.cli.output import as_json, require_writable, save_figure
from jaxnet.io.files import nodes_beside, reason
from jaxnet.network.attributes import MissingValueError
from jaxnet.progress import log, showing
from jaxnet.results.arguments import checked_seed
from jaxnet.results.tables import printable
lazy from jaxnet.api import study
lazy from jaxnet.results.model import Model


def run(args: Namespace) -> None:
    _cache_compiled_code()
    _COMMANDS[args.command](args)


def _cache_compiled_code() -> None:
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with suppress(OSError):  # Without a cache, a command is only slower.
        folder = platformdirs.user_cache_path("jaxnet", appauthor=False)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            # JAX reads these when it is imported, which some commands never need.
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
            os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


def _spatial(args: Namespace) -> Model:
    kinds = {"latlon": jn.LatLon, "euclidean": jn.Euclidean, "manhattan": jn.Manhattan}
    coords = next(kind(*getattr(args, flag)) for flag, kind in kinds.items() if getattr(args, flag))
    return jn.Spatial(args.sif, coords, args.pb, args.alpha, args.gamma, args.effects, args.family)


def _ergm(args: Namespace) -> Model:
    return jn.ERGM(args.formula, args.offset_coef, args.constraints, args.driver)


def _latent(args: Namespace) -> Model:
    flags = "dim", "covariates", "clusters", "effects", "form", "chains", "budget", "family"
    return jn.LatentSpace(**{flag: getattr(args, flag) for flag in flags})


def _blocks(args: Namespace) -> Model:
    if args.mixed:
        if not isinstance(args.blocks, int):
            raise jn.InputError("--mixed needs a number of blocks, such as --blocks 5.")
        return jn.MixedMembership(args.blocks, args.family)
    return jn.BlockModel(args.blocks, not args.plain, args.family)


_MODELS: dict[str, Callable[[Namespace], Model]] = {
    "spatial": _spatial,
    "ergm": _ergm,
    "latent": _latent,
    "blocks": _blocks,
    "field": lambda args: jn.Autologistic(args.attribute, args.covariates, args.normalised),
}


def _fit(args: Namespace) -> None:
    require_writable([args.edges, args.nodes or nodes_beside(args.edges)], args.out, args.plot)
    model = _MODELS[args.model](args)
    prior = None if args.prior_sd is None else jn.Normal(0, args.prior_sd)
    if args.distributed:
        _join_processes()
    net, is_first = read_sample(args), not args.distributed or jax.process_index() == 0
    options = {name: getattr(args, name) for name in ("seed", "method", "device", "checkpoint")}
    while True:
        try:
            fit = jn.fit(model, net, prior=prior, progress=is_first and not args.quiet, **options)
            break
        except MissingValueError as error:
            if not args.drop_missing:
                raise jn.InputError(f"{args.nodes or args.edges}: {error}") from None
            whole, net = net, net.dropna(error.column)
            lost = f"{whole.n_nodes - net.n_nodes:,}", f"{whole.n_edges - net.n_edges:,}"
            log.warning(
                "Dropped %s node(s) with no %r, and their %s tie(s).",
                lost[0],
                error.column,
                lost[1],
            )
        except jn.ConvergenceError as error:
            if error.fit is not None and is_first:
                print(as_json(error.fit) if args.json else error.fit.summary())
            raise
    if not is_first:
        return
    print(as_json(fit) if args.json else fit.summary())
    if args.out:
        fit.save(args.out)
    if args.plot:
        save_figure(fit.plot(), args.plot)


def _join_processes() -> None:
    try:
        jax.distributed.initialize()
    except (ValueError, RuntimeError) as error:
        raise jn.InputError(
            f"--distributed needs a launcher that JAX knows, such as srun or mpirun ({error})"
        ) from None


def _show(args: Namespace) -> None:
    require_writable([args.fit], None, args.plot)
    fit = jn.load(args.fit)
    if args.color and not args.plot:
        raise jn.InputError("--color colours a plot. Add --plot FILE.")
    print(as_json(fit) if args.json else fit.summary())
    if args.plot:
        save_figure(fit.plot(**({"color": args.color} if args.color else {})), args.plot)


def _simulate(args: Namespace) -> None:
    require_writable([args.fit], args.out, None)
    seed, out = checked_seed(args.seed), Path(args.out)
    stem, dot, ending = out.name.partition(".")
    for k, net in enumerate(jn.load(args.fit).simulate(args.nsim, seed), 1):
        path = out if args.nsim == 1 else out.with_name(f"{stem}-{k}{dot}{ending}")
        jn.write(net, path)
        print(f"{path}: {net.n_edges:,} simulated ties (seed {seed})")


def _gof(args: Namespace) -> None:
    require_writable([args.fit], None, args.plot)
    with showing(not args.quiet):
        result = jn.load(args.fit).gof(args.nsim, args.seed)
    print(result)
    if args.plot:
        save_figure(result.plot(), args.plot)


def _compare(args: Namespace) -> None:
    print(_comparison({name: jn.load(name) for name in args.fits}))


def _comparison(fits: dict[str, jn.Fit]) -> str:
    table = jn.compare(fits).rename(index=printable)
    titles = [f"{name}: {printable(title)}" for name, title in table.pop("model").items()]
    return "\n".join([table.to_string(float_format="{:,.1f}".format), "", *titles])


def _demo(args: Namespace) -> None:
    folder = Path(args.out)
    if not 1_000 <= args.students <= 500_000:
        raise jn.InputError("--students is from 1,000 to 500,000.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise jn.InputError(f"Cannot make the folder {folder}: {reason(error)}.") from None
    print(
        "A simulated version of the Facebook study (Spiro, Almquist and Butts 2012).\n"
        "Universities, students and friendships are all simulated, from its published estimates.\n"
    )
    net = study.simulated_friendships(args.students, checked_seed(args.seed))
    models = {"true model": study.TRUE_MODEL, "distance only": study.DISTANCE_ONLY}
    fits = {
        name: jn.fit(model, net, seed=args.seed, progress=not args.quiet)
        for name, model in models.items()
    }
    fit = fits["true model"]
    table = fit.table()[["coef", "se"]].assign(published=study.PUBLISHED)
    table["error_in_se"] = (table.coef - table.published) / table.se
    print(fit.summary(), table.round(4).to_string(), _comparison(fits), sep="\n\n")
    figures = {"by_kind": fit.plot(), "by_prestige": fit.plot(by="absdiff.prestige")}
    for name, figure in figures.items():
        figure.suptitle("Simulated friendships between simulated universities")
        save_figure(figure, folder / f"{name}.png")
    fit.save(folder / "fit.jaxnet")
    print(f"\nWrote by_kind.png, by_prestige.png and fit.jaxnet to {folder}")


_COMMANDS: dict[str, Callable[[Namespace], None]] = {
    "fit": _fit,
    "describe": describe,
    "show": _show,
    "simulate": _simulate,
    "gof": _gof,
    "compare": _compare,
    "demo": _demo,
    **unobserved.COMMANDS,
}
