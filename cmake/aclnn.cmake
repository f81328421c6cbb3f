# Generates the aclnnop/ headers and the entry points from src/aclnn/operators.txt, which explains
# its own format. This is CMake so that building needs no Python.

# For each kind of argument: its C type, its hc_parameter_kind, and its member of hc_argument.
set(kind_tensor "const aclTensor *" TENSOR pointer)
set(kind_tensors "const aclTensorList *" TENSORS pointer)
set(kind_scalar "const aclScalar *" SCALAR pointer)
set(kind_bools "const aclBoolArray *" BOOLS pointer)
set(kind_ints "const aclIntArray *" INTS pointer)
set(kind_text "const char *" TEXT pointer)
set(kind_int "int64_t " WHOLE whole)
set(kind_int32 "int32_t " WHOLE whole)
set(kind_int8 "int8_t " WHOLE whole)
set(kind_bool "bool " WHOLE whole)
set(kind_dtype "aclDataType " DTYPE whole)
set(kind_double "double " REAL real)
set(kind_float "float " REAL real)

function(fixed_attributes settings result)
  list(LENGTH settings count)
  list(TRANSFORM settings REPLACE "^(.+)=(-?[0-9]+)$" "{\"\\1\", HC_ATTR_INTS, 1, &(int64_t){\\2}}")
  list(TRANSFORM settings REPLACE "^(.+)=(.+)$" "{\"\\1\", HC_ATTR_REALS, 1, &(double){\\2}}")
  list(JOIN settings ", " items)
  if(count)
    set(${result} "{${count}, (const hc_attr[]){${items}}}" PARENT_SCOPE)
  else()
    set(${result} "{0}" PARENT_SCOPE)
  endif()
endfunction()

# Appends to the caller's `entry_points` and `declarations_<header>`.
function(add_aclnn_operator name header how)
  string(REPLACE "," ";" settings "${how}")
  list(POP_FRONT settings head)
  string(REPLACE ":" ";" head "${head}")
  list(POP_FRONT head translation word)
  fixed_attributes("${settings}" fixed)
  foreach(argument ${ARGN})
    if(NOT argument MATCHES "^([>&]?)(([a-z0-9]+):)?([A-Za-z0-9_]+)(\\??)$")
      message(FATAL_ERROR "operators.txt: ${name} has the argument '${argument}'")
    endif()
    set(kind ${kind_tensor})
    if(CMAKE_MATCH_3)
      set(kind ${kind_${CMAKE_MATCH_3}})
    endif()
    list(POP_FRONT kind type enumerator member)
    string(COMPARE NOTEQUAL "${CMAKE_MATCH_1}" ">" is_read)
    string(COMPARE NOTEQUAL "${CMAKE_MATCH_1}" "" is_written)
    string(COMPARE EQUAL "${CMAKE_MATCH_5}" "?" is_optional)
    string(APPEND formals "${type}${CMAKE_MATCH_4}, ")
    string(APPEND values "{.${member} = ${CMAKE_MATCH_4}}, ")
    string(APPEND parameters "{\"${CMAKE_MATCH_4}\", HC_PARAMETER_${enumerator}, "
                             "${is_read}, ${is_written}, ${is_optional}}, ")
  endforeach()
  list(LENGTH ARGN count)
  set(prepare "aclnnStatus aclnn${name}GetWorkspaceSize(${formals}uint64_t *workspaceSize, \
aclOpExecutor **executor)")
  set(launch "aclnnStatus aclnn${name}(void *workspace, uint64_t workspaceSize, \
aclOpExecutor *executor, aclrtStream stream)")
  set(declarations_${header} "${declarations_${header}}${prepare};\n${launch};\n\n" PARENT_SCOPE)
  set(entry_points "${entry_points}
#include \"aclnnop/aclnn_${header}.h\"
_Static_assert(${count} <= HC_MAX_PARAMETERS, \"${name}\");
hc_translation hc_translate_${translation};
static const hc_aclnn_op ${name} = {\"aclnn${name}\", hc_translate_${translation}, \"${word}\",
    ${fixed}, ${count}, (const hc_parameter[]){${parameters}}};
${prepare} {
    return hc_aclnn_prepare(__func__, &${name}, (hc_argument[]){${values}}, workspaceSize, executor);
}
${launch} {
    return hc_aclnn_launch(&${name}, workspace, workspaceSize, executor, stream);
}
" PARENT_SCOPE)
endfunction()

function(write_aclnn_header folder header)
  string(TOUPPER "HOSTCANN_ACLNNOP_${header}_H" guard)
  file(CONFIGURE OUTPUT ${folder}/aclnn_${header}.h @ONLY CONTENT
"/* Generated from hostcann's list of operators. */
#ifndef ${guard}
#define ${guard}

#include \"aclnn/aclnn_base.h\"

#ifdef __cplusplus
extern \"C\" {
#endif

${declarations_${header}}#ifdef __cplusplus
}
#endif
#endif
")
endfunction()

function(generate_aclnn list_file header_folder source_file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list_file})
  file(READ ${list_file} text)
  string(REGEX REPLACE "#[^\n]*" "" text "${text}")
  string(REGEX REPLACE "\n +" " " text "${text}")
  string(REGEX MATCHALL "[^\n]+" lines "${text}")
  foreach(line ${lines})
    string(REGEX MATCHALL "[^ ]+" arguments "${line}")
    list(POP_FRONT arguments name header how)
    list(APPEND headers ${header})
    string(REPLACE "+" "" plain_name ${name})
    if(NOT name STREQUAL "-")
      add_aclnn_operator(${plain_name} ${header} ${how} ${arguments})
    endif()
    if(NOT name STREQUAL plain_name)
      list(REMOVE_ITEM arguments ">out")
      list(TRANSFORM arguments PREPEND "&" AT 0)
      add_aclnn_operator(Inplace${plain_name} ${header} ${how} ${arguments})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES headers)
  foreach(header ${headers})
    write_aclnn_header(${header_folder} ${header})
  endforeach()
  file(CREATE_LINK . ${header_folder}/level2 SYMBOLIC) # some clients include through it
  file(CONFIGURE OUTPUT ${source_file} @ONLY
       CONTENT "#include \"api/aclnn_call.h\"\n${entry_points}")
endfunction()
