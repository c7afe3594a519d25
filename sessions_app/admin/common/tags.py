from django import template

from sessions_app.admin.common import display
from sessions_app.admin.common.sentences import worded

register = template.Library()
register.filter(display.badge)
register.filter(display.error_of)
register.filter(display.page_url)
register.filter(display.thumb)
register.filter(worded)
register.simple_tag(display.said)
register.filter("cost", display.cost_column)
