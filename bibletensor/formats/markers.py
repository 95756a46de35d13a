"""The markers that USFM, USX and USFX share, and what each makes of its text."""

from functools import lru_cache

from bibletensor.formats.collector import Role

# The markers are listed without the digits that give their level, so `q` stands for `q1` and `q2` too.
NOTES = ("f", "fe", "ef", "efe", "x", "ex", "fm", "efm", "rq", "xt", "xo", "va", "vp", "ca", "fig", "cat", "pro")
_MARKERS = {
    Role.NOTE: " ".join(NOTES),
    # These are titles, section headings, speakers, acrostic letters, remarks and the parts of an introduction.
    Role.HEADING: "id ide h toc toca mt mte ms mr s sr sp r d qa qd cl cd cp rem sts lit restore usfm periph "
    "imt imte is ip ipi ipc ipq ipr im imi imq iq ib ili ilit iot io iex",
    Role.BLOCK: "p m po pr cls pmo pm pmc pmr pi mi nb pc ph pb b sd ie q qr qc qm lh li lf lim "
    "tr th thr thc tc tcr tcc esb esbe",
    Role.INLINE: "add addpn bk dc k nd ndx ord pn png qac qs qt sig sls tl wj em bd it bdit no sc sup rb w wg wh wa wl "
    "jmp ref ior iqt litl lik liv ts t vid ta fr ft fk fq fqa fl fw fp fv fdc xk xq xta xop xot xnt xdc",
}
_ROLES = {marker: role for role, markers in _MARKERS.items() for marker in markers.split()}
_CHUNK_BREAK = "s5"  # Translation tools put this between chunks of text, and it has no heading.


@lru_cache(maxsize=1024)
def marker_role(marker: str) -> Role | None:
    """Return the role of a standard marker, such as `q1`, `tc1-2` or `qt-s`, and None for any other."""
    if marker == _CHUNK_BREAK:
        return Role.BLOCK
    return _ROLES.get(marker.partition("-")[0].rstrip("0123456789"))
