/* A finding as text for a person. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void print_finding(FILE *output, const json_t *finding);
