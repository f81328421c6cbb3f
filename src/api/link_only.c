/* The source of the libraries that clients link but never call. They export nothing. */
typedef int hc_translation_unit_must_not_be_empty;
