"""The rows behind the summary and the memory map."""

from typing import Any

from .session import Session


def notes(session: Session) -> list[str]:
    general = [note for (note,) in session.query("SELECT note FROM et_notes").rows]
    arenas = session.select("SELECT method, mem_id, device, planned_bytes, note FROM et_arenas WHERE note IS NOT NULL")
    for method, mem_id, device, planned, note in arenas.rows:
        general.append(f"{device}: {note}" if planned is None else f"{method}, arena {mem_id}: {note}")
    return general


def arenas(session: Session) -> list[dict[str, Any]]:
    """Each arena's peak with its method's span of steps, largest first."""
    return session.select(
        """SELECT u.*, m.first_step, m.last_step FROM et_peak_usage AS u CROSS JOIN et_methods AS m USING (method)
        ORDER BY coalesce(u.planned_bytes, u.peak_live_bytes) DESC, u.arena_id"""
    ).dicts()


def curve(session: Session, arena: dict[str, Any], most_points: int) -> list[int]:
    """The most live bytes in each of equal spans of steps, so that no peak is lost."""
    steps = arena["last_step"] - arena["first_step"] + 1
    points = min(most_points, steps)
    rows = session.query(
        f"""WITH spread AS (
          SELECT (step - {arena["first_step"]}) * {points} / {steps} AS point, step, live_bytes
          FROM et_live_bytes WHERE arena_id = {arena["arena_id"]}
        ), ends AS (SELECT point, max(step), live_bytes FROM spread GROUP BY point)
        SELECT point, max(s.live_bytes), e.live_bytes FROM spread AS s JOIN ends AS e USING (point) GROUP BY point"""
    ).rows
    by_point = {point: (highest, last) for point, highest, last in rows}
    values, held = [], 0
    for point in range(points):
        highest, held = by_point.get(point, (held, held))
        values.append(highest)
    return values


def largest_at_peak(session: Session, arena: dict[str, Any], count: int) -> list[dict[str, Any]]:
    return session.query(
        f"""SELECT t.name, t.kind, t.shape, t.dtype, t.module, t.source, p.category, p.counted_bytes,
          count() OVER () AS live
        FROM et_peak_tensors AS p CROSS JOIN et_tensors AS t ON t.id = p.tensor_id
        WHERE p.arena_id = {arena["arena_id"]} AND p.counted_bytes > 0
        ORDER BY p.counted_bytes DESC, t.id LIMIT {count}"""
    ).dicts()


def run_times(session: Session) -> list[dict[str, Any]]:
    return session.select(
        """WITH ranked AS (
          SELECT *, row_number() OVER (PARTITION BY method, first_run ORDER BY duration) AS position,
            count() OVER (PARTITION BY method, first_run) AS peers
          FROM et_runs
        )
        SELECT method, count() AS runs, max(iif(first_run, duration, NULL)) AS first_time,
          max(iif(NOT first_run AND position = (peers + 1) / 2, duration, NULL)) AS median_time,
          max(load_time) AS load_time, unit
        FROM ranked GROUP BY method ORDER BY min(run)"""
    ).dicts()


def file_parts(session: Session) -> list[dict[str, Any]]:
    return session.query(
        """SELECT part, sum(size_bytes) AS size_bytes, sum(external_bytes) AS external_bytes
        FROM et_file_parts GROUP BY part ORDER BY 2 DESC"""
    ).dicts()


def outside_arenas(session: Session) -> list[dict[str, Any]]:
    return session.select(
        """SELECT method, iif(item = 'delegate scratch', name || ' scratch', item) AS item,
          sum(size_bytes) AS size_bytes
        FROM et_provision WHERE method IS NOT NULL AND item NOT IN ('arena', 'state', 'total')
          AND EXISTS (SELECT 1 FROM et_provision WHERE item = 'read-only')
        GROUP BY 1, 2 ORDER BY 1, 3 DESC"""
    ).dicts()
