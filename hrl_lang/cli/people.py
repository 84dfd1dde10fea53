"""The command that lets people play: `serve`."""

from absl import flags

from hrl_lang import progress
from hrl_lang.cli.command import Command, define_env, define_run, path_of
from hrl_lang.errors import InputError
from hrl_lang.web.settings import DEFAULT_CONSENT, TIME_LIMIT, Settings, read_pseudonyms, read_text


def _define_serve(values: flags.FlagValues) -> None:
    define_run(values)
    define_env(values)
    for name, text in {
        "out": "A demonstration set, new or not, to record into. Without it, nothing is recorded.",
        "consent": "A text file that people must agree to. Without it, a short notice of what is stored.",
        "pseudonyms": "A text file of the pseudonyms that may play, one a line. Without it, people choose.",
        "url": "The address that people open, if it is not the host's: https://lab.example.org/study.",
    }.items():
        flags.DEFINE_string(name, None, text, flag_values=values)
    flags.DEFINE_string("host", "127.0.0.1", "The address to listen on.", flag_values=values)
    flags.DEFINE_integer("port", 8765, "The port; 0 takes any free one.", 0, 65535, flag_values=values)
    flags.DEFINE_list("tasks", None, "The tasks to draw levels from. Without it, the agent's.", flag_values=values)
    meaning = f"Steps in an episode. Without it, your environment's own limit, or else {TIME_LIMIT}."
    flags.DEFINE_integer("time_limit", None, meaning, 1, 36_000, flag_values=values)
    flags.DEFINE_integer("games", Settings.games, "How many games may run at once.", 1, flag_values=values)
    flags.DEFINE_integer(
        "seed",
        None,
        "Fixes the series of levels, given what --out holds. Without it, it is random.",
        flag_values=values,
    )


def serve(
    run: str | None,
    env: str | None,
    out: str | None,
    consent: str | None,
    pseudonyms: str | None,
    url: str | None,
    host: str,
    port: int,
    tasks: list[str] | None,
    time_limit: int | None,
    games: int,
    seed: int | None,
) -> None:
    """Serves the pages on which people play the Setter and the Solver, and prints their links."""
    for flag, value in {"out": out, "consent": consent, "pseudonyms": pseudonyms}.items():
        if value == "":
            raise InputError(f"--{flag} is empty; give a path, or leave the flag out.")
        if value and out is None:
            raise InputError(f"--{flag} is for recording; add --out=DIR.")
    from hrl_lang import api
    from hrl_lang.envs import worlds
    from hrl_lang.web import server
    from hrl_lang.web.guard import Guard
    from hrl_lang.web.venue import Venue

    guard = Guard(host, url)
    settings = Settings(
        tasks=tuple(tasks or ()),
        out=None if out is None else path_of(out),
        consent=DEFAULT_CONSENT if consent is None else read_text(path_of(consent)),
        pseudonyms=() if pseudonyms is None else read_pseudonyms(path_of(pseudonyms)),
        time_limit=time_limit,
        games=games,
        seed=seed,
    )
    with server.listen(host, port) as listener:
        # The shipped agent knows only its own world, so in another there is none until one has been trained.
        agent = None if env is not None and run is None else api.load(run, env)
        venue = Venue(settings, agent.world if agent else worlds.open_world({}, env), agent, api.name_of(run))
        progress.note("Compiling the world and its players.")
        venue.warm_up()

        def announce() -> None:
            for seat, link in guard.links(listener.getsockname()[1]).items():
                print(f"{seat.capitalize() + ':':<8}{link}", flush=True)
            if not (guard.is_local or (url or "").startswith("https:")):
                progress.note("Warning: traffic is not encrypted. Outside a trusted network, use HTTPS or a tunnel.")
            if out and not consent:
                progress.note("People see a general notice. For a study, give your own text as --consent=FILE.")
            recording = f"Recording into {out}." if out else "Nothing is recorded without --out=DIR."
            progress.note(f"{recording} Ctrl-C stops the server.")

        server.run(server.build(venue, guard), listener, announce)


COMMANDS = {"serve": Command(_define_serve, serve)}
