{% macro headline(publication) %}
{% if publication.counts is none %}First publication{% endif %}
{% for kind, count in (publication.counts or {}).items() %}{{ kinds[kind] }}: {{ "{:,}".format(count) }}{{ "" if loop.last else ", " }}{% endfor %}
{% endmacro %}
<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>urn:uuid:{{ history.id }}</id>
  <title>{{ title }}</title>
  <updated>{{ (news or history.publications)[0].time }}</updated>
  <author><name>compatrix</name></author>
  <link rel="self" href="{{ base }}feed.xml"/>
  <link href="{{ base }}index.html"/>
{% for publication in news %}
  <entry>
    <id>{{ ids[publication.time] }}</id>
    <title>{{ headline(publication) }}</title>
    <updated>{{ publication.time }}</updated>
    <link href="{{ base }}index.html#changes"/>
    <content>{% for one in publication.findings %}
{{ kinds[one.kind] }}: {{ one.before or "no row" }} → {{ one.after or "no row" }} in {{ one.cases[:10] | join(", ") }} (checks: {{ one.checks }}, cells: {{ one.cells }})
{{ one.cause ~ "\n" if one.cause }}{{ "Moved: " ~ one.moved | join(", ") ~ "\n" if one.moved }}
{% else %}{{ headline(publication) }}{% endfor %}</content>
  </entry>
{% endfor %}
</feed>
