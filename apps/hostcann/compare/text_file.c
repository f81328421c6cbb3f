#include "compare/text_file.h"

#include <stdlib.h>

#include "base/file.h"

hc_status text_file_begin(text_file *file) {
    file->stream = open_memstream(&file->text, &file->size);
    HC_REQUIRE(file->stream, HC_NO_MEMORY, "out of host memory");
    return HC_OK;
}

hc_status text_file_end(text_file *file, const char *path) {
    bool is_whole = !ferror(file->stream);
    if (fclose(file->stream) != 0) is_whole = false;
    hc_status status = is_whole ? hc_file_replace(path, file->text, file->size)
                                : hc_fail(HC_NO_MEMORY, "out of host memory");
    free(file->text);
    return status;
}
