// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/kernel/kallsyms.h"

#include <stdio.h>

#include "base/error.h"
#include "base/text.h"

#define MAX_LINE    1024 /* the kernel allows names of 512 bytes */
#define MAX_SYMBOLS (1 << 23)
#define UTF8_BOM    "\xef\xbb\xbf"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* Cuts the next word off @line. Returns "" if there is none. */
static char *next_word(char **line)
{
	char *word = *line;

	while (is_blank(*word))
		word++;
	for (*line = word; **line && !is_blank(**line); ++*line)
		;
	if (**line)
		*(*line)++ = '\0';
	return word;
}

static bool parse_address(const char *word, uint64_t *address)
{
	size_t digits = 0;

	for (*address = 0; word[digits]; digits++) {
		unsigned int digit = word[digits] - '0', letter = (word[digits] | 0x20) - 'a';

		if (digit > 9 && letter > 5)
			return false;
		*address = *address << 4 | (digit > 9 ? letter + 10 : digit);
	}
	return digits <= 16;
}

/* "ADDRESS TYPE NAME [MODULE]". A blank line gives a symbol with no name. */
static bool parse_line(char *line, struct symbol *symbol)
{
	const char *address = next_word(&line), *type = next_word(&line);
	const char *name = next_word(&line);
	char *module = next_word(&line);

	*symbol = (struct symbol){};
	if (!*address)
		return true;
	if (!parse_address(address, &symbol->address) || !*name || type[1] || *next_word(&line))
		return false;
	if (*module) {
		char *last = module + strlen(module) - 1;

		if (*module != '[' || *last != ']')
			return false;
		*last = '\0';
		symbol->module = module + 1;
	}
	symbol->name = name;
	symbol->is_text = strchr("tTwW", *type);
	return true;
}

static int read_lines(struct symtab *table, FILE *file, const char *path)
{
	size_t number = 0, hidden = 0, added = 0;
	char line[MAX_LINE];
	struct symbol symbol;

	while (fgets_unlocked(line, sizeof(line), file)) {
		size_t skip = !number++ && starts_with(line, UTF8_BOM) ? strlen(UTF8_BOM) : 0;

		if ((!strchr(line, '\n') && !feof(file)) || !parse_line(line + skip, &symbol))
			return fail(
				-EINVAL,
				"%s:%zu: not a line of the form 'ADDRESS TYPE NAME'. Give a copy of /proc/kallsyms or a System.map, as plain text",
				path, number);
		if (number > MAX_SYMBOLS)
			return fail(-EFBIG, "%s has over %d lines, which no kernel's symbols take",
				    path, MAX_SYMBOLS);
		if (!symbol.name)
			continue;
		if (symbol.address)
			symtab_add(table, &symbol);
		hidden += !symbol.address;
		added += !!symbol.address;
	}
	if (ferror(file))
		return fail(-errno, "cannot read %s: %m. Give a readable file of kernel symbols",
			    path);
	if (!added && !hidden)
		return fail(-EINVAL, "%s has no symbols. Copy /proc/kallsyms with cat, as root",
			    path);
	return added ? 0 : -EPERM;
}

int kallsyms_read(struct symtab *table, const char *path)
{
	FILE *file = fopen(path, "re");
	char buffer[1 << 16]; /* stdio would read /proc 1 KiB at a time */
	int err;

	if (!file)
		return fail(errno == EPERM ? -EACCES : -errno,
			    "cannot open %s: %m. Give kernel symbols with --kallsyms or --vmlinux",
			    path);
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	err = read_lines(table, file, path);
	fclose(file);
	return err;
}
