"""Renders Jinja templates, from a file and from a string, that use CPU on known lines."""

from pathlib import Path

import jinja2
from truth import spin

PAGE = """<h1>{{ spin("root") }}</h1>
{% macro row() %}
<td>{{ spin("macro") }}</td>
{% endmacro %}
{{ row() }}
{% block body %}

<p>{{ spin("block") }}</p>
{% endblock %}
"""


Path("page.html").write_text(PAGE)
environment = jinja2.Environment(loader=jinja2.FileSystemLoader("."))
environment.globals["spin"] = spin
environment.get_template("page.html").render()
template = environment.from_string('\n\n{{ spin("string") }}')
template.render()
exec(compile("def root():\n    spin('script')\nroot()", "script", "exec"))
