"""The list of runs, and one run's activity."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from nessie.server.api.identity import SignedIn
from nessie.server.console.pages import PageRoute, page
from nessie.server.dispatch import activity

router = APIRouter(route_class=PageRoute)


@router.get("/runs")
async def list_runs(me: SignedIn, before: str | None = None) -> Response:
    runs = await me.plane.db.read(activity.list_runs, me.person, before=before)
    return await page("runs/list.html", me, runs=runs, page_size=activity.PAGE)


@router.get("/runs/{run}")
async def show_run(
    me: SignedIn, run: str, before: Annotated[int | None, Query(ge=0, le=2**53)] = None
) -> Response:
    return await page(
        "runs/activity.html",
        me,
        run=await me.plane.db.read(activity.one_run, me.person, run),
        steps=await me.plane.db.read(activity.steps, me.person, run, before=before),
        page_size=activity.PAGE,
    )
