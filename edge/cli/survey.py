"""`modewatch survey`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge.cli.options import DURATION, PATH, channels_option, json_option, plot_option, rate_option
from edge.cli.output import number, print_records, print_table, progress, warn
from edge.units import Duration, format_duration

if TYPE_CHECKING:
    from edge.pipeline.survey import SurveyResult


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@rate_option
@channels_option
@click.option(
    "--window", type=DURATION, default="60s", show_default=True, help="Suggest modes that this can measure."
)
@plot_option("Draw the spectrum, with the modes marked.")
@json_option
def command(
    files: tuple[Path, ...],
    rate_hz: float | None,
    channels: tuple[str, ...],
    window: Duration,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Find a structure's modes in FILES: frequency, damping and shape."""
    from edge.pipeline.survey import Surveyor
    from edge.sources.files import open_recording

    recording = open_recording(files, rate_hz, channels, warn)
    surveyor = Surveyor(recording.layout)
    with progress("Reading") as advance:
        for item in recording:
            surveyor.push(item)
            advance(recording.progress)
            if surveyor.full:
                warn(f"A survey holds only so much: it uses the first {format_duration(surveyor.seconds)}.")
                break
    _show(surveyor.finish(window), plot, as_json)


def _show(result: "SurveyResult", plot: Path | None, as_json: bool) -> None:
    records = result.records()
    if plot:
        from edge.commission.survey_plot import save_survey_plot

        save_survey_plot(plot, result)
    if as_json:
        print_records(records)
    elif records:
        print_table(
            ["mode", "frequency (Hz)", "sigma (Hz)", "damping (%)", "above noise (dB)", "track"],
            (
                [
                    mode.mode, number(mode.frequency_hz), number(mode.sigma_hz),
                    number(100 * (mode.damping_ratio or 0), ".2f"), number(mode.snr_db, ".0f"),
                    "yes" if mode.suggested else "",
                ]
                for mode in records
            ),
            f"Modes in {format_duration(result.spectrum.duration_s)} of data",
        )  # fmt: skip
        if shown := [mode for mode in records if mode.suggested and mode.shape]:
            rows = (
                [name, *(f"{mode.shape[c]:+.2f}" for mode in shown)]
                for c, name in enumerate(result.layout.channels)
            )
            print_table(["channel", *(mode.mode for mode in shown)], rows, "Shapes")
    if result.left_out():
        click.echo(result.left_out(), err=as_json)
    if not records:
        warn("No mode stands out from the noise. Record for longer, or while the structure is loaded.")
    elif suggested := [f"{mode.frequency_hz:.4g}" for mode in records if mode.suggested and not as_json]:
        click.echo(f"To track them, give `modewatch analyze` the option --modes {','.join(suggested)}")
