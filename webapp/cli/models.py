"""`facespace models`: what a study's `model` may be."""

import click

NOTES = """Any other timm model is "timm/NAME", and any other Hugging Face vision model "hf/OWNER/NAME".
`untrained = true` gives any network random weights.
Sizes are of the download, and licences of the weights. torchvision gives its weights no licence of their own, and
warns that their data's terms may apply. Finding faces, for `align` or for landmarks, uses an InsightFace detector,
which is for non-commercial research only."""


@click.command()
def models() -> None:
    """List the networks and baselines that a study can name, with their sizes and licences."""
    from analysis.networks.listing import built_in_models

    groups = built_in_models()
    with_weights = [entry for entries in groups.values() for entry in entries if entry.licence]
    name_width = max(len(entry.name) for entry in with_weights)
    licence_width = max(len(entry.licence) for entry in with_weights)
    for heading, entries in groups.items():
        click.secho(heading, bold=True)
        for entry in entries:
            size = f"{entry.megabytes} MB" if entry.megabytes else ""
            terms = f"{size:>6}  {entry.licence:{licence_width}}  " if entry.licence else ""
            click.echo(f"  {entry.name:{name_width}}  {terms}{entry.words}")
        click.echo()
    click.echo(NOTES)
